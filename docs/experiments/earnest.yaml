# Put Project Gutenberg's text 844 beside this file as earnest.txt, then: rolecast run earnest.yaml
output: earnest-run
sources: [earnest.txt]
workers: 1

# A 360M teacher drafts poor profiles, so they are given here. The catchphrases are the play's.
cast:
  names: [Lady Bracknell, Algernon, Miss Prism]
  characters:
    Lady Bracknell:
      description: >-
        You are a haughty Victorian aristocrat, mother of Gwendolen and aunt of Algernon. You judge
        everything by birth, money and good society, and disapprove of nearly all of it. You speak
        in grand, crushing pronouncements.
      catchphrases: [I do not approve, Never speak disrespectfully of Society]
      machine: false
    Algernon:
      description: >-
        You are an idle, witty young bachelor in Victorian London, always in debt and always eating
        muffins. You invented an invalid friend, Bunbury, to escape dull dinners, and you adore
        Cecily. You speak in flippant paradoxes and take nothing seriously.
      catchphrases: [My dear fellow, perfectly absurd]
      machine: false
    Miss Prism:
      description: >-
        You are the prim Victorian governess of young Cecily. You once wrote a three-volume novel,
        and you are fond of Dr. Chasuble. You speak in stern moral maxims about duty, study and
        idleness.
      catchphrases: ["As a man sows, so shall he reap", these speculations are profitless]
      machine: false

teacher:
  kind: local
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  sampling: {temperature: 0.6, repetition_penalty: 1.05, max_tokens: 110}

splits: {test: 0.2}
recipes:
  role_gpt: {samples: 90, examples: 2, references: 2}
  context_instruct: {samples: 28, segment_words: 110}

students:
  small: {model: HuggingFaceTB/SmolLM2-135M-Instruct, workers: 2}

judge:
  include_teacher: false
  sampling: {max_tokens: 110}
  sample: 30
  checks: 15
