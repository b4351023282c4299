[ "$1" -gt 33 ] && exit 1
echo "travel $1 travel $(($1 * $2)) mass $((2 * $1))"
