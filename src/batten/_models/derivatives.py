"""The order and degree that suit a derivative, for interfaces that are told which one is wanted."""

from batten._options import MAX_ORDER


def order_for(derivative: int) -> int:
    """A natural spline forces derivative `order` to 0 at both ends, and has no error for it."""
    return min(max(2, derivative + 1), MAX_ORDER)


def degree_for(order: int) -> int:
    """A P-spline as smooth as the spline of that order, and at least cubic."""
    return min(max(3, 2 * order - 1), 2 * MAX_ORDER - 1)
