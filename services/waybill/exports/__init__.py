"""A run as plain files, and the check of such a folder. All but the evidence follows from the receipts."""
