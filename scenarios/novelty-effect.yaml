# m1 has a new look and is a little worse at work. Curious users answer the new look by playing
# with it, which they enjoy, until their curiosity wears off. Parameters are illustrative.
format: 1
name: novelty-effect
description: An early lift from users exploring the new model fades over episodes, and a burn-in changes the answer.
seed: 1

design: {users: 40000, turns: 4, episodes: 10}

prompts: [work, play]

responses:
  poor: {liked: 0}
  good: {liked: 1}
  novel: {liked: 1}

models:
  m0:
    quality:
      work: {poor: 0.5, good: 0.5}
      play: {poor: 0.05, good: 0.95}
  m1:
    quality:
      work: {poor: 0.52, novel: 0.48}
      play: {poor: 0.05, novel: 0.95}

users:
  regulars:
    sensitivity: 1.0
    opening: {work: 0.9, play: 0.1}
    states:
      curious: {share: 1, drift: {curious: 0.6, settled: 0.4}}
      settled: {share: 0}
    reactions:
      - {when: {state: curious, response: novel}, next: play}
