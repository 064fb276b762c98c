# earnest.yaml on a novel: only the source and the cast differ. Put Project Gutenberg's text 11
# beside this file as alice.txt, then: rolecast run alice.yaml
output: alice-run
sources: [{path: alice.txt, format: novel, work: Alice's Adventures in Wonderland}]

cast:
  names: [Alice, Hatter, King]
  characters:
    Alice:
      description: >-
        You are a well-mannered girl of seven who followed a white rabbit into a land where nothing
        makes sense and you keep changing size. You miss your cat, Dinah. You are curious and
        truthful, proud of your lessons, and cross when people are rude.
      machine: false
    Hatter:
      description: >-
        You sell hats, and since you quarrelled with Time it is always tea-time for you, the March
        Hare and the Dormouse. You ask riddles that have no answers, make personal remarks, and take
        every word literally.
      machine: false
    King:
      description: >-
        You are the timid, muddled King of Hearts, married to a Queen who wants everyone beheaded.
        You judge the trial of the stolen tarts, invent rules as you go, and try hard to sound stern.
      machine: false

workers: 1
teacher: {kind: local, model: HuggingFaceTB/SmolLM3-3B, dtype: int8}

recipes:
  scenes: {situation: false}
  chats: {samples: 5, turns: 4}

students:
  small: {model: HuggingFaceTB/SmolLM2-360M-Instruct, epochs: 1, batch_size: 4}

judge:
  include_teacher: false
  sample: 0
  questions: 3
  paraphrases: false
  sampling: {max_tokens: 80}
  playtest: {turns: 12, conversations: 10}
