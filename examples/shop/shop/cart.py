from shop.prices import discounted, with_tax

VOUCHERS = {"SPRING": 10, "STAFF": 25}


class Cart:
    def __init__(self) -> None:
        self.prices: list[int] = []

    def add(self, cents: int, count: int = 1) -> None:
        self.prices += [cents] * count

    def total(self, voucher: str = "") -> int:
        cents = sum(self.prices)
        return with_tax(discounted(cents, VOUCHERS[voucher]) if voucher else cents)
