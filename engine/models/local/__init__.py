"""Running a transformers model on our own decoder, with continuous batching and a prefix cache.

The path of one request:

1. `routing.py`: `LocalBackend`, in a worker, picks the replica that has the prompt cached.
2. `replica.py`: `Replica`, one loaded copy of the model, submits it to its engine.
3. `engine.py`: `Engine` queues it, and steps a decoder until no request is left.
4. `decode_state.py`: `SequenceFactory` tokenises it into a `DecodeState`, called a sequence.
5. `packed.py`: `PackedDecoder` admits the sequence when there is room, prefills its prompt, and
   then adds one token in each decode step. `prefix_cache.py` gives each token a slot of the KV
   cache (`kv_cache.py`), and `attention.py` attends over those slots. An architecture that cannot
   be packed goes through `padded.py` and transformers' `generate` instead.
6. `sampling.py` picks each token from the logits, within the reply's JSON Schema (`grammar.py`),
   and away from phrases that the model has already used (`repeats.py`).
7. `DecodeState` sees the reply end, and hands it back to the replica.

`streaming.py` follows a reply as it grows, through a `listener.py`, for `chat` and `serve`.
`cpu.py` tunes decoding on a CPU.

The driver and the workers import `routing.py`, `replica.py`, `streaming.py`, `listener.py` and
`cpu.py`, so those must not import torch at the top.
"""
