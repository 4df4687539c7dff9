"""Files and process settings that several parts of regsweep share."""
