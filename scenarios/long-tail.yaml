# m1 is better at everyday prompts in English, which are most of the traffic. It is worse at rare
# medical prompts, and at everyday prompts in Swahili. Parameters are illustrative.
format: 1
name: long-tail
description: A better average hides a rare prompt type and a language segment that got worse.
seed: 1

design: {users: 50000, turns: 5}

prompts: [everyday, medical]

responses:
  wrong: {correct: 0}
  right: {correct: 1}

models:
  m0:
    quality:
      everyday: {wrong: 0.3, right: 0.7}
      medical: {wrong: 0.3, right: 0.7}
  m1:
    quality:
      everyday: {wrong: 0.2, right: 0.8}
      medical: {wrong: 0.5, right: 0.5}
    overrides:
      - {when: {segment: swahili, prompt: everyday}, quality: {wrong: 0.42, right: 0.58}}

users:
  english: {share: 0.94, sensitivity: 0, opening: {everyday: 0.97, medical: 0.03}}
  swahili: {share: 0.06, sensitivity: 0, opening: {everyday: 0.97, medical: 0.03}}
