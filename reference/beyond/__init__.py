"""What Javed 2020 only sketches, and what we add: other head rules, a Bayes filter, Appendix A."""
