"""All use of Great Expectations. It takes seconds to import, so that waits until a check is made."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pandas as pd

from mobility_core.records.gate.checks import Check, CheckResult

NEED_EVERY_VALUE = ("expect_column_distinct_values_to_contain_set", "expect_column_distinct_values_to_equal_set")


def judge(checks: Sequence[Check], tables: Mapping[str, pd.DataFrame]) -> list[CheckResult]:
    """A result for each check, in order. The checks of each table are one suite."""
    results: dict[int, CheckResult] = {}
    with _contained(), _batch_definition() as batch_definition:
        for name, table in tables.items():
            suite = {number: check for number, check in enumerate(checks) if check.table == name}
            if suite:
                results |= _validate(batch_definition, name, table.reset_index(drop=True), suite)
    return [results[number] for number in range(len(checks))]


def expectation_types() -> dict[str, Any]:
    """The class of each expectation, by names such as `expect_column_values_to_be_between`."""
    with _contained():
        from great_expectations.expectations import registry

    names = registry.list_registered_expectation_implementations()
    return {name: registry.get_expectation_impl(name) for name in names}


def argument_names(type: str) -> list[str]:
    return list(expectation_types()[type].__fields__)


def argument_faults(type: str, arguments: Mapping[str, Any]) -> list[str]:
    """What Great Expectations has against the arguments, with one fault for each at most."""
    try:
        with _contained():
            expectation_types()[type](**arguments)
    except Exception as error:  # its validators raise many kinds
        if not hasattr(error, "errors"):
            return [_first_line(str(error))]
        faults: dict[str, str] = {}
        for fault in error.errors():
            argument = str(fault["loc"][0])
            faults.setdefault(argument, fault["msg"] if argument == "__root__" else f"{argument}: {fault['msg']}")
        return list(faults.values())
    return []


@contextmanager
def _contained() -> Iterator[None]:
    """Keep Great Expectations quiet for a while, and undo what its import does to the process.

    The import alone logs hundreds of lines, sets a logger's level, and sends all warnings to the log.
    """
    loggers = [logging.getLogger(name) for name in ("great_expectations", "great_expectations.data_context.types.base")]
    levels = [logger.level for logger in loggers]
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)  # its errors may quote a table
    with warnings.catch_warnings(action="ignore"):
        show_warning = warnings.showwarning
        try:
            yield
        finally:
            if warnings.showwarning is not show_warning:
                logging.captureWarnings(False)
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def _batch_definition() -> Iterator[Any]:
    """What turns a frame into a batch, in an offline context. The host program's context is current afterwards."""
    import great_expectations as gx
    from great_expectations.data_context.data_context.context_factory import project_manager
    from great_expectations.data_context.types import base

    host_context = None
    with suppress(gx.exceptions.DataContextRequiredError):
        host_context = project_manager.get_current_project()
    settings = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    try:
        context = gx.get_context(project_config=settings, mode="ephemeral")
        asset = context.data_sources.add_pandas("summaries").add_dataframe_asset("table")
        yield asset.add_batch_definition_whole_dataframe("whole")
    finally:
        project_manager.set_project(host_context)


def _validate(
    batch_definition: Any, name: str, table: pd.DataFrame, checks: Mapping[int, Check]
) -> dict[int, CheckResult]:
    """The results come back in any order, so each expectation carries its check's number."""
    import great_expectations as gx

    types = expectation_types()
    expectations = []
    for number, check in checks.items():
        expectations.append(types[check.type](**check.arguments, meta={"number": number}, catch_exceptions=True))
    batch = batch_definition.get_batch({"dataframe": table})
    results = {}
    for answer in batch.validate(gx.ExpectationSuite(name, expectations), result_format="COMPLETE").results:
        number = answer.expectation_config.meta["number"]
        results[number] = _result(checks[number], table, answer)
    return results


def _result(check: Check, table: pd.DataFrame, answer: Any) -> CheckResult:
    if error := _error(answer.exception_info):
        return CheckResult(check=check, success=False, error=error)
    details = answer.result
    if "element_count" in details:
        had_values = details["element_count"] > (details.get("missing_count") or 0)
    else:
        had_values = "column" not in check.arguments or bool(table[check.arguments["column"]].notna().any())
    return CheckResult(
        check=check,
        success=bool(answer.success),
        had_values=had_values,
        failed_rows=table.loc[details.get("unexpected_index_list") or []],
        observed=details.get("observed_value"),
        missing=[] if answer.success else _missing_values(check, table),
    )


def _missing_values(check: Check, table: pd.DataFrame) -> list[Any]:
    if check.type not in NEED_EVERY_VALUE:
        return []
    condition = check.arguments.get("row_condition")
    rows = table.query(condition) if condition else table
    present = set(rows[check.arguments["column"]])
    return [value for value in check.arguments["value_set"] if value not in present]


def _error(exception_info: Mapping[str, Any]) -> str | None:
    """The message of an exception that was caught. It is given alone, or once for each metric that raised."""
    caught = [exception_info] if "raised_exception" in exception_info else exception_info.values()
    for exception in caught:
        if exception["raised_exception"]:
            return _first_line(exception["exception_message"]) or "no reason was given"
    return None


def _first_line(message: str) -> str:
    return message.strip().partition("\n")[0].rstrip(".")
