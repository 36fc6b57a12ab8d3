"""A module for each chapter of the page, and the cards that several chapters share."""
