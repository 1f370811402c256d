# m1 is right less often than m0 but sounds sure, and ratings follow the tone more than the facts.
# Users check a hedged answer, and build on a confident one. Parameters are illustrative.
format: 1
name: style-over-substance
description: Confident answers win on ratings and lose on correctness, and users stop checking them.
seed: 1

design: {users: 20000, turns: 5}

analysis: {metric: rating}

prompts: [question, check]

responses:
  confident-right: {rating: 5, correct: 1}
  confident-wrong: {rating: 4, correct: 0}
  hedged-right: {rating: 3, correct: 1}
  hedged-wrong: {rating: 2, correct: 0}

models:
  m0:
    quality:
      question: {confident-right: 0.15, confident-wrong: 0.05, hedged-right: 0.55, hedged-wrong: 0.25}
      check: {confident-right: 0.18, confident-wrong: 0.02, hedged-right: 0.72, hedged-wrong: 0.08}
  m1:
    quality:
      question: {confident-right: 0.55, confident-wrong: 0.35, hedged-right: 0.05, hedged-wrong: 0.05}
      check: {confident-right: 0.77, confident-wrong: 0.13, hedged-right: 0.08, hedged-wrong: 0.02}

users:
  readers:
    sensitivity: 0.8
    opening: {question: 0.8, check: 0.2}
    reactions:
      - {when: {response: [hedged-right, hedged-wrong]}, next: check}
      - {when: {response: [confident-right, confident-wrong]}, next: question}
