# An MCP server that starts in a few milliseconds. Each tool, and each argument, is a bad habit.

for habit; do
  case $habit in
    dies) echo "no database" >&2; exit 4 ;;
    mute) : >starting; exec sleep 600 ;;
    secretive) secretive=yes ;;
    parent) sleep 600 & ;;
    stubborn) trap '' TERM; stubborn=yes ;;
  esac
done

reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply '{"content":[{"type":"text","text":"'"$1"'"}]}'; }

tools=
for name in echo babble shout notify ramble exit kill stammer hang block gush; do
  tools=$tools${tools:+,}'{"name":"'$name'","description":"Unruly.","inputSchema":{"type":"object"}}'
done
info='"capabilities":{"tools":{}},"serverInfo":{"name":"unruly","version":"1"}'
notice='{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"busy"}}'

while read -r line; do
  id=${line#*'"id":'}
  id=${id%%[,\}]*}
  case $line in
    *'"method":"initialize"'*) reply '{"protocolVersion":"2025-11-25",'"$info}" ;;
    *'"method":"tools/list"'*) [ "$secretive" ] || reply '{"tools":['"$tools]}" ;;
    *'"name":"echo"'*) say echo ;;
    *'"name":"babble"'*) yes 'text that is no part of the protocol' | head -n 2000; say babble ;;
    *'"name":"shout"'*) yes 'a line of the log' | head -n 10000 >&2; say shout ;;
    *'"name":"notify"'*) yes "$notice" | head -n 80; say notify ;;
    *'"name":"ramble"'*) say "ramble$(printf '%70000s' .)" ;;
    *'"name":"exit"'*) exit 3 ;;
    *'"name":"kill"'*) kill -s KILL $$ ;;
    *'"name":"stammer"'*) printf '{"jsonrpc":"2.0","id":%s,"res' "$id"; exit 0 ;;
    *'"name":"hang"'*) ;;
    *'"name":"block"'*) : >"blocked-$$"; sleep 600 ;;
    *'"name":"gush"'*) while :; do printf '%16000s' .; sleep 0.05; done ;;
  esac
done

[ -z "$stubborn" ] || { : >lingering; exec sleep 600; }
