"""Forecasts of series, chosen by a backtest."""
