# Uses every key of a discrete scenario.
format: 1
name: every-key
description: For tests.
kind: discrete
seed: 7
design: {users: 1000, turns: 3, episodes: 4, split: {gpt-4.1: 0.75, gpt-4: 0.25}}
analysis: {metric: liked, weighting: user, control: gpt-4.1}
prompts: [easy, hard, 3.10]
responses:
  bad: {right: 0, liked: -1}
  good: {liked: 2.5, right: 1}
models:
  gpt-4:
    quality: &table
      easy: {good: 0.9, bad: 0.1}
      hard: {bad: 0.6, good: 0.4}
      3.10: good
  gpt-4.1:
    quality: *table
    memory:
      start: new
      rules:
        - {when: {memory: new, response: good, segment: pros}, become: {warm: 0.5, new: 0.5}}
        - {when: {prompt: hard}, become: {cold: 1, frozen: 0}}
    overrides:
      - {when: {memory: [warm, frozen], prompt: hard, segment: pros}, quality: good}
users:
  pros:
    share: 0.2
    sensitivity: {beta: [2, 5]}
    opening: {hard: 0.5, easy: 0.5}
    habit: {leave: 0.2, same: 0.8}
    states:
      calm: {share: 1}
      wary: {opening: easy, habit: quit, drift: {calm: 0.1, wary: 0.9}}
    reactions:
      - {when: {response: bad, state: calm, prompt: [hard, easy]}, become: wary, next: leave}
  novices:
    sensitivity: 0.5
    opening: easy
    habit:
      - {when: {prompt: easy}, next: hard}
  others: {sensitivity: 0, opening: 3.10}
benchmarks:
  plain: {mix: easy, size: 10}
  replay: {design: shadow, size: 20}
  personas: {design: puppets, mix: hard, size: 30, segments: pros, history: 2}
calendar: {start: 2026-03-01, end: "2026-04-01T02:00:00+02:00", enrolment: 2w, episode_gap: 36h, turn_gap: 45s}
flaws:
  ratings: {metrics: liked, chance: {bad: 0.3}}
  judge: {metrics: [right], mistakes: {bad: {good: 0.2, bad: 0.8}}}
  classifier: {hard: {other: 0.25, hard: 0.75}}
  lost: 0.1
  duplicated: {gpt-4: 0.05}
  both_arms: 0.01
sweep:
  vary: {users.novices.sensitivity: "0:1", design.turns: [2, 9]}
  sample: sobol
  size: 16
  method: simulate
  replicates: 3
