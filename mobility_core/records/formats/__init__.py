"""One module for each format of file. Each gives a header and chunks of Arrow columns, and interprets no value."""
