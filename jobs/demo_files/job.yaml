# The demo: sized for two CPU cores, not for quality. Edit it and run it again.
output: output
sources: [play.txt]
workers: 1

teacher:
  kind: local
  model: HuggingFaceTB/SmolLM2-360M-Instruct

recipes:
  role_gpt: {samples: 14, examples: 2, references: 1}
  context_instruct: {samples: 4, segment_words: 100}

splits: {test: 0.2}

students:
  small: {model: HuggingFaceTB/SmolLM2-135M-Instruct, epochs: 4, batch_size: 8}

judge:
  include_teacher: false
  sample: 8
  checks: 6
