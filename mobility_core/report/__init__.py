"""The HTML report with its tables and figures. `page.write_report` makes it from `inputs.ReportInputs`."""
