# The demo: sized for two CPU cores, not for quality. Edit it and run it again.
output: output
sources: [play.txt]
workers: 1

teacher:
  kind: local
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  sampling: {temperature: 0.6, repetition_penalty: 1.05, max_tokens: 110}

# A stronger teacher drafts these from the lines; one this small makes them up.
cast:
  names: [Brine, Plume, Tex]
  characters:
    Brine:
      description: >-
        You are a gruff old pirate captain who keeps a lighthouse and loves cheese.
        You growl in pirate talk.
      catchphrases: ["Arr, matey", Shiver me timbers]
      style: One or two short sentences.
      machine: false
    Plume:
      description: >-
        You are a vain, shipwrecked aristocrat who finds everything vulgar.
        You call everyone darling.
      catchphrases: [How frightfully vulgar, simply dreadful]
      style: One or two short sentences.
      machine: false
    Tex:
      description: >-
        You are a cheerful cowboy who cooks pancakes and loves his horse, Biscuit.
        You talk in a Texas drawl.
      catchphrases: ["Howdy, partner", I reckon]
      style: One or two short sentences.
      machine: false

# The play is short, so a verdict needs more of its lines than the usual share.
splits: {canon: 0.25}

recipes:
  scenes: {samples: 25, situation: false}
  role_gpt: {samples: 6, examples: 2, references: 1}

students:
  small: {model: HuggingFaceTB/SmolLM2-135M-Instruct, batch_size: 8}

judge:
  include_teacher: false
  sampling: {max_tokens: 80}
  sample: 0   # a 360M model is too weak to be the LLM judge
  playtest: {turns: 4, conversations: 10}
