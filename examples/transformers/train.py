"""Fine-tunes a pretrained encoder to classify questions, with the `Trainer` of Transformers.

It reads a CSV file with the columns `text` and `label`, whose last 500 rows are the test rows, as
in the TREC questions of Li and Roth (2002). Name the file in the variable QUESTIONS.
"""

import csv
import os
import random
from dataclasses import dataclass
from pathlib import Path

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    EvalPrediction,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

LABELS = ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"]


@dataclass
class TaskArguments:
    model_name_or_path: str = os.environ.get("ENCODER", "sentence-transformers/all-MiniLM-L6-v2")
    questions: str = os.environ.get("QUESTIONS", "questions.csv")
    max_train_samples: int | None = None
    dropout: float = 0.1


def compute_metrics(predicted: EvalPrediction) -> dict[str, float]:
    is_correct = predicted.predictions.argmax(axis=1) == predicted.label_ids
    return {"accuracy": is_correct.mean()}


def main() -> None:
    parser = HfArgumentParser((TaskArguments, TrainingArguments))
    parser.set_defaults(
        eval_strategy="epoch",
        save_strategy="no",
        per_device_train_batch_size=16,
        per_device_eval_batch_size=32,
    )
    task, training_args = parser.parse_args_into_dataclasses()
    set_seed(training_args.seed)

    tokenizer = AutoTokenizer.from_pretrained(task.model_name_or_path)
    with Path(task.questions).open(encoding="utf-8-sig") as file:
        rows = [
            {**tokenizer(row["text"], truncation=True), "label": LABELS.index(row["label"])}
            for row in csv.DictReader(file)
        ]
    held_out = min(500, len(rows) // 5)
    others, test = rows[:-held_out], rows[-held_out:]
    random.Random(0).shuffle(others)
    validation, train = others[:held_out], others[held_out:]
    # Batches of equally long questions need little padding.
    for scored in (validation, test):
        scored.sort(key=lambda row: len(row["input_ids"]))

    model = AutoModelForSequenceClassification.from_pretrained(
        task.model_name_or_path,
        num_labels=len(LABELS),
        hidden_dropout_prob=task.dropout,
        attention_probs_dropout_prob=task.dropout,
    )
    # The embeddings are half of the weights, and few of their words occur in the questions.
    model.base_model.embeddings.requires_grad_(False)
    trainer = Trainer(
        model=model,
        args=training_args,
        train_dataset=train[: task.max_train_samples],
        eval_dataset=validation,
        data_collator=DataCollatorWithPadding(tokenizer),
        processing_class=tokenizer,
        compute_metrics=compute_metrics,
    )
    trainer.train()
    trainer.save_model()
    print(trainer.predict(test).metrics)


if __name__ == "__main__":
    main()
