"""How often `runs compare --check` passes, on simulated pairs of runs whose true difference is known.

    python -m benchmarks.accuracy.check_errors

On each text, independently, just one of the two runs is right with the chance `DISCORDANT`. The data is taken to be
large enough to show that they differ on that share, so that only the labelled rows can pass the check.
"""

import numpy as np

from topotext.engine.scoring.significance import mcnemar, rows_to_rule_out_loss, rules_out_loss

DISCORDANT = 0.1
PAIRS = 4000
ROWS = (0, 30, 100, 300, 500, 1000)


def draw(generator: np.random.Generator, rows: int, loss: float) -> tuple[int, int]:
    """The fixed and the broken rows of one comparison."""
    fixed, broken, _ = generator.multinomial(rows, [(DISCORDANT - loss) / 2, (DISCORDANT + loss) / 2, 1 - DISCORDANT])
    return int(fixed), int(broken)


def passes(fixed: int, broken: int, rows: int) -> bool:
    return rules_out_loss(fixed, broken, rows) and mcnemar(fixed, broken)[0] != "worse"


def main() -> None:
    generator = np.random.default_rng(0)
    print("rows | passes: 5 points worse | equal | 5 points better | labels asked of an equal run | then passes")
    for rows in ROWS:
        pairs = {loss: [draw(generator, rows, loss) for _ in range(PAIRS)] for loss in (0.05, 0, -0.05)}
        cells = [f"{100 * np.mean([passes(*pair, rows) for pair in each]):.1f}" for each in pairs.values()]
        asked, settled = [], []
        for fixed, broken in pairs[0]:
            if not rules_out_loss(fixed, broken, rows) and mcnemar(fixed, broken)[0] != "worse":
                asked.append(more := rows_to_rule_out_loss(fixed, broken, rows, DISCORDANT))
                later = draw(generator, more, 0)
                settled.append(passes(fixed + later[0], broken + later[1], rows + more))
        cells += [f"{np.median(asked):.0f}", f"{100 * np.mean(settled):.0f}"] if asked else ["–", "–"]
        print(rows, *cells, sep=" | ")


if __name__ == "__main__":
    main()
