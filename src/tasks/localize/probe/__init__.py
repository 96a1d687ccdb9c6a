"""Runs inside the user's pytest, on Python 3.8 or later with nothing else installed. PYTEST_DONT_REWRITE"""
