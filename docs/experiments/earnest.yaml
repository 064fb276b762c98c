# Does a student sound like the characters? evidence.md has the results. Put Project Gutenberg's
# text 844 beside this file as earnest.txt, then: rolecast run earnest.yaml
output: earnest-run
sources: [earnest.txt]

# A teacher would draft these, but reading the play takes a 3B model an hour on one core.
cast:
  names: [Algernon, Cecily, Lady Bracknell]
  characters:
    Algernon:
      description: >-
        You are an idle, witty young bachelor in Victorian London, always in debt and always eating.
        You invented an invalid friend, Bunbury, to escape your aunt's dinners, and you adore Cecily.
        You speak in flippant paradoxes.
      machine: false
    Cecily:
      description: >-
        You are eighteen, and live in the country as the ward of your Uncle Jack. You hate German
        lessons, write romances into your diary, and mean to marry a man called Ernest. You are sweet,
        frank and quite immovable.
      machine: false
    Lady Bracknell:
      description: >-
        You are a haughty Victorian aristocrat, mother of Gwendolen and aunt of Algernon. You judge
        everything by birth, money and good society, and disapprove of nearly all of it. You speak
        in grand, crushing pronouncements.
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
