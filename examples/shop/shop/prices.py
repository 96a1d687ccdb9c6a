TAX_PERCENT = 20


def with_tax(cents: int) -> int:
    """The price that a customer pays."""
    return cents + cents * TAX_PERCENT // 100


def discounted(cents: int, percent: int) -> int:
    """The price with `percent` taken off."""
    return cents + cents * percent // 100
