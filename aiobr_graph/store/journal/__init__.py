"""The journal: its entries, transactions, index tables and hash chain."""
