"""Files to clean events: reading, cell tables, countries, cleaning, expectations and the simulator."""
