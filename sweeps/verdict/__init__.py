"""From predictions and scores to gains, winners and a blend. Nothing here knows the backend."""
