"""The cheapest point in L1 as a mixed-integer programme, for networks and for trees."""
