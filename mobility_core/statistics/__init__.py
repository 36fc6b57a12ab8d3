"""Who was where: visitors, nights, same-day visits and flows, counted from clean events."""
