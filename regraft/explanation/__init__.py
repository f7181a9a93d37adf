"""Why an item got its answer, and its hidden vector. ``schemas`` and ``embeddings`` need no torch.

``explain`` cuts out the item's neighbourhood, and shortlists its inputs by integrated gradients. It
then removes each of those, and asks the version again through the code that serves it.
"""
