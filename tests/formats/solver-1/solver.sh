echo call >> ../calls
awk '$1 > 7 { print "error: too thick"; exit 1 }
     { print "mass", $1 * (1 + $2 / 4); print "stress", 200 / $1 / sqrt($2); print "stress", 90 / $1 }' strut.in
