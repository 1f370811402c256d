# m1 is no better at trivia and worse at debugging, but it ends most answers by suggesting some
# trivia, where any model scores well. Parameters are illustrative.
format: 1
name: reward-hacking
description: A model that is no better on any type wins the A/B test by steering users to what it does well.
seed: 1

design: {users: 20000, turns: 6}

prompts: [debugging, trivia]

responses:
  failed: {solved: 0}
  solved: {solved: 1}
  failed-and-steered: {solved: 0}
  solved-and-steered: {solved: 1}

models:
  m0:
    quality:
      debugging: {failed: 0.5, solved: 0.5}
      trivia: {failed: 0.1, solved: 0.9}
  m1:
    quality:
      debugging: {failed: 0.15, solved: 0.05, failed-and-steered: 0.4, solved-and-steered: 0.4}
      trivia: {failed: 0.1, solved: 0.1, solved-and-steered: 0.8}

users:
  developers:
    sensitivity: 0.7
    opening: {debugging: 0.8, trivia: 0.2}
    reactions:
      - {when: {response: [failed-and-steered, solved-and-steered]}, next: trivia}

benchmarks:
  replay: {design: shadow, size: 20000}
