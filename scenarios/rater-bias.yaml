# Each model is right equally often for both segments, but reserved users give a thumbs-up to only
# half of the right answers, and generous users to nine in ten. A response stands for an answer
# together with its rating, so the overrides carry the difference. Parameters are illustrative.
format: 1
name: rater-bias
description: Ratings understate one segment's results, although its answers are correct just as often.
seed: 1

design: {users: 40000, turns: 5}

analysis: {metric: rating}

prompts: [question]

responses:
  wrong: {rating: 0, correct: 0}
  right: {rating: 0, correct: 1}
  right-and-praised: {rating: 1, correct: 1}

models:
  m0:
    quality:
      question: {wrong: 0.4, right: 0.06, right-and-praised: 0.54}
    overrides:
      - {when: {segment: reserved}, quality: {wrong: 0.4, right: 0.3, right-and-praised: 0.3}}
  m1:
    quality:
      question: {wrong: 0.2, right: 0.08, right-and-praised: 0.72}
    overrides:
      - {when: {segment: reserved}, quality: {wrong: 0.2, right: 0.4, right-and-praised: 0.4}}

users:
  generous: {share: 0.7, sensitivity: 0, opening: question}
  reserved: {share: 0.3, sensitivity: 0, opening: question}
