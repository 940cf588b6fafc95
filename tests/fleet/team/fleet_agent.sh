# The tests' command agent. Its input is the rest of this script.
set -e
echo "$WAYBILL_RUN_ID $WAYBILL_STEP_ID command $WAYBILL_ATTEMPT $WAYBILL_EPOCH $FLEET_WORKER $$ $(date +%s)" >>starts

gate() {
    touch "gates/$WAYBILL_RUN_ID.$1.reached"
    until [ -e "gates/$WAYBILL_RUN_ID.$1" ]; do sleep 0.05; done
}

eval "$(cat)"
