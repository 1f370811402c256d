# An A/B log as a warehouse would hold it. Each flaw has its own random stream, so removing one,
# as with --set flaws.lost=0, leaves the conversations and the other flaws as they were.
format: 1
name: messy-ab-log
description: Sparse ratings, a lenient judge and lossy logging distort an A/B test whose true effect is known.
seed: 6

design:
  users: 20000
  episodes: 4
  turns: 4

analysis:
  metric: helpful
  control: current

calendar:
  start: 2026-03-02
  enrolment: 10d
  episode_gap: 2d
  turn_gap: 90s
  end: 2026-03-16 # late arrivals do not get all their episodes

prompts: [lookup, drafting, debugging]

responses:
  wrong: {helpful: 0, tokens: 220}
  plain: {helpful: 1, tokens: 180}
  insightful: {helpful: 1, tokens: 410}

models:
  current:
    quality:
      lookup: {wrong: 0.10, plain: 0.85, insightful: 0.05}
      drafting: {wrong: 0.20, plain: 0.70, insightful: 0.10}
      debugging: {wrong: 0.50, plain: 0.45, insightful: 0.05}
  candidate:
    quality:
      lookup: {wrong: 0.09, plain: 0.56, insightful: 0.35}
      drafting: {wrong: 0.18, plain: 0.42, insightful: 0.40}
      debugging: {wrong: 0.42, plain: 0.33, insightful: 0.25}

users:
  customers:
    sensitivity: {beta: [4, 2]}
    opening: {lookup: 0.6, drafting: 0.3, debugging: 0.1}
    habit: {same: 0.5, lookup: 0.2, leave: 0.3}
    reactions:
      - {when: {response: wrong}, next: {same: 0.4, leave: 0.5, quit: 0.1}}
      - {when: {response: insightful}, next: {debugging: 0.8, drafting: 0.2}}

flaws:
  # Only turns that users flag are scored, and they flag what annoys or delights them.
  ratings:
    metrics: helpful
    chance: {wrong: 0.3, plain: 0.1, insightful: 0.4}
  # The judge that scores them passes a quarter of the wrong answers.
  judge:
    metrics: helpful
    mistakes:
      wrong: {wrong: 0.75, plain: 0.25}
      plain: {plain: 0.97, wrong: 0.03}
  # The classifier hides part of the shift towards debugging.
  classifier:
    debugging: {debugging: 0.7, lookup: 0.3}
    drafting: {drafting: 0.9, lookup: 0.1}
  # These two strike at random, so they leave the mean alone but not the totals or the intervals.
  lost: {candidate: 0.05}
  duplicated: 0.02
  # Partway through, these users' turns start to be logged under the other model.
  both_arms: 0.03
