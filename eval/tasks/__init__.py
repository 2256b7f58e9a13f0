"""One module per task, named as `--task` names it. `eval.task` describes the interface."""
