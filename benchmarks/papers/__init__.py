"""The named methods under their papers' protocols, beside the published figures."""
