#!lua flags=no-writes
--include _log
--include _receipt
return receipt_for(next_word())
