# Carries out one job of a sweep under Slurm. `folder`, `start`, `resume` and `awaited` are set above.
#
# Slurm sends USR1 shortly before the time limit, and TERM when it pre-empts or cancels the job. Both ask for a
# checkpoint. Slurm requeues a pre-empted job itself. Only a finished run exits with 0, which later jobs wait for.
# shellcheck shell=bash disable=SC2154

child='' out_of_time=''
stop() { [[ -n $child ]] && kill -TERM "$child" 2> /dev/null; }
trap 'out_of_time=yes; stop' USR1
trap stop TERM

has_finished() { grep -qs '"finished":true' "$1"; }

# Slurm forgets a dependency on an array task that was cancelled before it started.
for result in "${awaited[@]}"; do
  has_finished "$result" && continue
  echo "Not started, because ${result%/*} has not finished" >&2
  exit 1
done

mkdir -p "$folder" || exit 1
result=$folder/result.json
if [[ -e $folder/config.json ]]; then start=("${resume[@]}"); fi
"${start[@]}" --json > "$result" 2>> "$folder/log.txt" &
child=$!
until wait "$child" || ! kill -0 "$child" 2> /dev/null; do :; done # A trapped signal ends `wait` early.

has_finished "$result" && exit 0
if [[ -n $out_of_time ]] && grep -q '"finished":false' "$result"; then
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
echo "Not finished; see $folder/log.txt" >&2
exit 1
