foreach name : ['resume', 'wake', 'window', 'withdraw']
  test('model of ' + name, find_program('check'), args: files(name + '.pml'), suite: 'long', timeout: 1800)
endforeach
