"""`kernelc explain`: a request's plan, and the reason for each variant's verdict."""
