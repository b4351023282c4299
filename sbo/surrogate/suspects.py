"""What a fit found wrong, in the terms of the rows as the user gave them. `coarse` is their fidelity, unless true."""

import numpy as np

from sbo.surrogate.encoding import Encoding
from sbo.surrogate.fit.slope_faults import noise_verdict
from sbo.surrogate.model.stack import Suspect, SuspectSlopes
from sbo.surrogate.rows import Rows
from sbo.surrogate.selection.screening import Screened


def suspect_values(
    found: Screened, rows: Rows, output: int, encoding: Encoding, coarse: str | None
) -> tuple[Suspect, ...]:
    codes, suspects = rows.codes, []
    for row in sorted(np.flatnonzero(found.wrong), key=rows.places.__getitem__):
        nearness = np.linalg.norm((codes[~found.wrong] - codes[row]) / encoding.width, axis=1).min() / 3
        expected = found.fit.model.predict(encoding.expand(codes[[row]]))[0]
        # A wrong coarse value casts no doubt on the true one.
        facts = float(rows.Y[row, output]), float(expected), float(nearness) * (coarse is None)
        suspects.append(Suspect(output, int(rows.places[row]), codes[row].copy(), *facts))
    return tuple(suspects)


def suspect_slopes(
    found: Screened, rows: Rows, output: int, encoding: Encoding, coarse: str | None
) -> tuple[SuspectSlopes, ...]:
    names, suspects = np.repeat(encoding.names, encoding.spans).tolist(), []
    for fault in found.faults:
        name = None if fault.column is None else names[fault.column]
        row = None if fault.row is None else int(rows.places[fault.row])
        suspects.append(SuspectSlopes(output, fault.verdict, name, row, coarse or ""))
    if verdict := noise_verdict(found.misfit):
        suspects.append(SuspectSlopes(output, verdict, fidelity=coarse or ""))
    return tuple(suspects)
