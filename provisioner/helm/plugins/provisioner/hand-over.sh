# Hands the rendered manifests to the controller (see postrender.py) and prints its answer.
# Without an explicit "ok" it must fail: to Helm 3, empty output means "delete everything".
set -e
cat > "$RENDER_FILE"
echo > "/dev/fd/$RENDER_ASK_FD"
read -r answer < "/dev/fd/$RENDER_ANSWER_FD"
[ "$answer" = ok ]
exec cat "$RENDER_FILE"
