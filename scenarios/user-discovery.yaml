# Users have learnt that m0 cannot do analysis, and have stopped asking. Now and then one tries
# again, and a success wins them over. m1-announced is m1, but one answer in ten mentions the new
# skill. Parameters are illustrative.
format: 1
name: user-discovery
description: Users no longer ask what the old model failed at, so a replay or a short test misses a real gain.
seed: 1

design: {users: 40000, turns: 4, episodes: 12}

prompts: [lookup, analysis]

responses:
  failed: {value: 0}
  answered: {value: 1}
  announced: {value: 1}
  analysed: {value: 2}

models:
  m0:
    quality:
      lookup: {failed: 0.2, answered: 0.8}
      analysis: failed
  m1:
    quality:
      lookup: {failed: 0.2, answered: 0.8}
      analysis: {failed: 0.2, analysed: 0.8}
  m1-announced:
    quality:
      lookup: {failed: 0.2, answered: 0.7, announced: 0.1}
      analysis: {failed: 0.2, analysed: 0.8}

users:
  analysts:
    sensitivity: 1.0
    opening: lookup
    states:
      resigned: {share: 1, drift: {resigned: 0.98, curious: 0.02}}
      curious: {opening: analysis}
      convinced: {opening: {lookup: 0.5, analysis: 0.5}}
    reactions:
      - {when: {state: resigned, response: announced}, become: curious}
      - {when: {state: curious, response: analysed}, become: convinced}
      - {when: {state: curious, response: failed}, become: resigned}

benchmarks:
  replay: {design: shadow, size: 1000}
