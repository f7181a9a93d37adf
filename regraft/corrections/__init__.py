"""What is applied around the weights for one domain, and which domain's a request gets."""
