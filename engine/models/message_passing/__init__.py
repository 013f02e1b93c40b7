"""SCN and C-SCN (Huang, Lee, Ng and Xia, ICML 2025)."""
