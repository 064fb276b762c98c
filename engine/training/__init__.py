"""Fine-tuning of a student on the published samples.

The path of one student:

1. `run.py` selects its samples, and plans one `TrainingRun` for each adapter.
2. `dataset.py` tokenises them to disk. `loss_mask.py` marks the tokens that carry loss.
3. `loop.py` runs on every worker. It takes batches from `batches.py`, and steps through
   `steps.py`. Between steps, `checkpointer.py` saves its state through `checkpoints.py`.
   `held_out.py` says when it measures the loss by which the best step is kept.
4. `trainer.py` takes one optimiser step, on a model from `model.py`, in forward passes from
   `micro_batches.py`. `packing.py` computes the loss, with each shared prefix computed once.
   `stop_token.py` chooses what ends a reply.
5. `preference.py` may follow with DPO, on `pairs.py`'s pairs of a sample's reply and one from
   `own_replies.py`.
6. `save_student.py` writes the weights, `training.json` (`record.py`) and the card (`card.py`).
   `adapter_files.py` moves them in among the user's own files, and later checks them.

`students.py` is how later stages find trained weights and tell whether they are stale, for which
`settings.py` compares the settings.
`retrieval.py` builds the prompts of a student that is shown retrieved examples.
"""
