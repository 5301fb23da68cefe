from qmac.model.grouped import GroupedMatmul


def test_the_bits_needed_are_those_of_each_group_with_its_own_weights():
    x = [[[100, 100]], [[1, 1]]]
    assert GroupedMatmul(x, [[1, 100], [1, 100]]).needed_bits() == 9  # both sums are 200
    assert GroupedMatmul(x, [[100, 1], [100, 1]]).needed_bits() == 16  # 20,000 and 2
