"""`batten apply`."""

from typing import Any

from batten._errors import InputError
from batten._models.loading import restored
from batten._results.fit import Fit
from batten._storage.archive import read_archive
from batten.cli import answering, regression
from batten.cli.common import describe_fit
from batten.cli.series import Selected


def run(options: dict[str, Any]) -> None:
    saved = options["saved"]
    answering.check_questions(options, saved)
    fit = restored(read_archive(saved.read(), saved.name), saved.name)
    if not isinstance(fit, Fit):
        regression.apply(fit, options)
        return
    if options["fitted"]:
        raise InputError("--fitted is for a ridge regression. Without it, the rows are printed.")
    fit, selected = Selected.of_saved(fit)
    answering.check_size(selected, options)
    at = answering.read_at(selected, options)
    describe_fit(fit, selected.title)
    answering.answer(fit, selected, at, options)()
