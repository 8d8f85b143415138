"""What a point costs for each kind of data: python -m load_tests.kinds"""
