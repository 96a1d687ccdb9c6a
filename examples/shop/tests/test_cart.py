import unittest

from shop.cart import Cart


class CartTest(unittest.TestCase):
    def setUp(self) -> None:
        self.cart = Cart()
        self.cart.add(250, count=4)

    def test_the_total_includes_tax(self) -> None:
        self.assertEqual(self.cart.total(), 1200)

    def test_a_voucher_gives_a_discount(self) -> None:
        self.assertEqual(self.cart.total("SPRING"), 1080)
