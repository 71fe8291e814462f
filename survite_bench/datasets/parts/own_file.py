"""The dials that name a user's own cohort."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from survite_bench.clinical.settings import CohortSettings
from survite_bench.core.errors import InputError, listing
from survite_bench.datasets.parts.files import read_cached
from survite_bench.datasets.parts.real import RealCohort


class OwnFile(CohortSettings):
    """A `file` with a row for each patient, and the dials of `CohortSettings`, which say how to read it."""

    file: Path | None = None
    cluster: Literal["none"] | None = None
    # Only an analysis has a use for these, so they are no dials.
    good_event: ClassVar[bool] = False  # type: ignore[misc]
    propensity: ClassVar[None] = None  # type: ignore[misc]

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        given = self.model_dump(include=set(OwnFile.model_fields), exclude_defaults=True)
        if self.file is None and given:
            raise InputError(f"{listing(given)} can only describe a file of your own. Give `file` too.")
        needed = ("event", "treatment") if self.start or self.end else ("time", "event", "treatment")
        if self.file is not None and (absent := [role for role in needed if role not in given]):
            raise InputError(f"With `file`, also name its columns for {listing(absent)}.")
        return self

    def read_file(self) -> RealCohort:
        """Read the user's cohort, with text and missing values as they are. It is read again if edited."""
        if self.file is None:
            raise InputError("There is no `file` to read.")
        return read_cached(_read_file, self.file, self.model_dump_json(include=set(OwnFile.model_fields)))


def _read_file(path: Path, dials: str) -> RealCohort:
    from survite_bench.clinical.patients import read_patients

    patients = read_patients(path, OwnFile.model_validate_json(dials))
    if not patients.covariates:
        raise InputError(f"{path.name} has no covariate left that varies and is not an identifier.")
    data = patients.data.replace(X=patients.data.X[patients.covariates])
    exposure = f"{patients.roles['treatment']} = {patients.arms[1]}"
    return RealCohort(path.stem, data, path.name, exposure, notes=tuple(patients.notes))
