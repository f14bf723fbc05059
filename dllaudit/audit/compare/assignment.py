"""The assignment problem, by the Hungarian method. SciPy has it too, at a hundred megabytes."""

from collections.abc import Sequence
from math import inf


def best_assignment(gains: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """Pair rows with columns, one to one, for the greatest sum. A gain of 0 is no pair."""
    rows, columns = len(gains), len(gains[0])
    if rows > columns:
        return [(row, column) for column, row in best_assignment(list(zip(*gains, strict=True)))]
    row_price, column_price = [0.0] * rows, [0.0] * (columns + 1)
    # Each row enters at a spare column, and pushes others along the cheapest path to a free one.
    spare = columns
    holder = [-1] * (columns + 1)
    for entering in range(rows):
        holder[spare], column = entering, spare
        slack, came_from = [inf] * columns, [spare] * columns
        reached, ahead = [spare], list(range(columns))
        while (row := holder[column]) >= 0:
            for other in ahead:
                cost = -gains[row][other] - row_price[row] - column_price[other]
                if cost < slack[other]:
                    slack[other], came_from[other] = cost, column
            column = min(ahead, key=slack.__getitem__)
            step = slack[column]
            for other in reached:
                row_price[holder[other]] += step
                column_price[other] -= step
            for other in ahead:
                slack[other] -= step
            ahead.remove(column)
            reached.append(column)
        while column != spare:
            holder[column] = holder[came_from[column]]
            column = came_from[column]
    return [(row, at) for at, row in enumerate(holder[:spare]) if row >= 0 and gains[row][at] > 0]
