"""`report.html`: one file that works offline."""

import pkgutil
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from vico.labels.duplicates import duplicates
from vico_eval.harness.comparison import Comparison
from vico_eval.harness.contenders import Contender
from vico_eval.registry import SHOWN_TASKS
from vico_eval.report import glossary, tables
from vico_eval.report.counted import describe_counts
from vico_eval.report.labels import suggestion_weights
from vico_eval.report.maps import word_maps
from vico_eval.report.search import irregular_forms, search_tables
from vico_eval.report.verdict import verdict
from vico_eval.results import Results
from vico_eval.task import Overlay

DUPLICATES = 30
MOST_SEARCHED = 4_096  # labels, for duplicates: the time grows as their square

Overlays = dict[str, dict[str, list[Overlay]]]  # by benchmark and vectors


def render_report(
    results: Results,
    contenders: Sequence[Contender],
    comparisons: Sequence[Comparison],
    overlays: Overlays,
) -> str:
    models = {one.name: one.model for one in contenders if one.model is not None}
    name, labelled = next((one for one in models.items() if one[1].has_label_set), ("", None))
    search = search_tables(contenders)
    data = {
        "vectors": [{"name": entry.name, "kind": entry.kind} for entry in results.vectors],
        "rows": [asdict(row) for row in results.rows if row.is_charted],
        "maps": word_maps(comparisons, contenders),
        "search": search,
        "irregular": irregular_forms(word for table in search for word in table["words"]),
        "suggest": labelled and suggestion_weights(labelled),
        "types": glossary.TYPES,
        "losses": [
            {"name": name, **losses}
            for name, model in models.items()
            if (losses := model.manifest.statistics["losses"])["steps"]
        ],
    }
    counted = describe_counts(models)
    sources = dict.fromkeys(source for one in counted for source in one.images)
    given = [one.name for one in contenders if one.kind == "given"]
    return render_page(
        __name__,
        "page.html",
        results=results,
        tasks={row.task: SHOWN_TASKS[row.task] for row in results.rows},
        sections=[(heading, list(rows)) for heading, rows in tables.sections(results.rows)],
        skipped=[*map(str, results.failed), *tables.explain(results.skipped)],
        title=" + ".join(sources) if len(given) == 1 and sources else ", ".join(given),
        verdict=verdict(results),
        counted=counted,
        from_model=f" from {name}" if len(models) > 1 else "",
        warnings=list(filter(None, (model.why_no_neighbors for model in models.values()))),
        duplicates=labelled
        and duplicates(labelled.label_counts, DUPLICATES, most_searched=MOST_SEARCHED),
        explain_metric=glossary.explain_metric,
        overlays=overlays,
        data=data,
    )


def render_page(package: str, template: str, **values: Any) -> str:
    """Fill in one of `package`'s templates, which extends base.html."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader(__name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(
        plotly=_asset("plotly", "package_data/plotly.min.js"),
        asset=lambda name: _asset(__name__, f"static/{name}"),
        **values,
    )


def _asset(package: str, name: str) -> Markup:
    return Markup((pkgutil.get_data(package, name) or b"").decode())
