-- `need_room` of the library's ledger: the denial, if `rows` more at `hop` would pass a cap.
local function lack_of_room(hop, rows, per_root, per_subtree)
  if rows == 0 then
    return nil
  elseif (get('c' .. hop:sub(1, ROOT_BYTES)) or 0) + rows > per_root then
    return 'quota 0'
  elseif #hop > ROOT_BYTES and (get('c' .. hop:sub(1, DEPTH_1_BYTES)) or 0) + rows > per_subtree then
    return 'quota 1'
  end
end
