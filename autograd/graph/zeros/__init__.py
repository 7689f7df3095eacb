"""Zeros that stay zero against an infinity. Only a pass that ends in a NaN comes here."""
