interpose_unit_test(dns netstack)
