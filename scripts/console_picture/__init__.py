"""Takes the README's picture of the console: python -m scripts.console_picture"""
